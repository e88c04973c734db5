"""What photos say of themselves, in their files and in XMP sidecars, and which of it tagatlas wrote."""
