"""Built datasets on disk."""
