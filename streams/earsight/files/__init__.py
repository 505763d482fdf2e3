"""The one path by which files are read: folders, archives, text, tables, times and numbers."""
