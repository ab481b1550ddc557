"""Gets bytes to the log reader: files, archives and the child process."""
