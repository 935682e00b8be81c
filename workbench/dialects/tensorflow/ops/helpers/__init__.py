"""What the groups of ops share: base classes, factories and parts of shape rules. No op is registered here."""
