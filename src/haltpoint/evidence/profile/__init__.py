"""Where a run's time goes, and what memory it keeps."""
