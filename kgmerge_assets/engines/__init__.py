"""What runs the stages' SQL. Only connecting, reading and writing differ between engines."""
