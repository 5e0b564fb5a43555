"""Every pack through every interface, beside the peer and the floor."""
