"""The page: findings, tables and charts in one HTML file. Only ``html`` needs the extra."""
