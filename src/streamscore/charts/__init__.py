"""What each chart shows, as plain data. ``plots`` and the page only draw it."""
