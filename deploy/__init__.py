"""Ways to deploy CropScout. None of this is in the wheel."""
