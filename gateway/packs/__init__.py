"""The packs that an organization can use: the shipped ones, and its own uploads."""
