int old_library_version(void) { return 1; }
