"""What a measurement leaves behind, and how it is stored."""
