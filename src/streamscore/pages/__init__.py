"""The page: findings, tables and charts in one HTML file. Only ``document`` needs the extra."""
