"""Planning and writing compactions. It proposes edits, and applies none."""
