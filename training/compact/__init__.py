"""`compact`: a small anchor-free detector, and a crop classifier for its doubtful boxes."""
