"""Real wrong-value bugs, and the projects that show them."""
