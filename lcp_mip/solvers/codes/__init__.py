"""Features as small integer codes, and a split of codes back as a readable test."""
