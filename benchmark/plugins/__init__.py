"""Finding and importing methods: built-in ones, and the user's plug-ins."""
