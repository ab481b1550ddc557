"""Gets bytes to the log reader: from files, archives and XML reports, and in a child process."""
