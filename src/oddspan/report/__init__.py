"""Reports: self-contained HTML pages, static plots and exported tables."""
