"""Generated from protos/ by scripts/generate-protos. Do not edit."""
