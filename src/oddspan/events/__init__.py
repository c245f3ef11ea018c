"""From flags to events: filters, gaps, ids and the event table, for files and streams alike."""
