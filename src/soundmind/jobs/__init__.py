"""Where long work runs besides this process, and what it leaves for a run that resumes it."""
