"""What is being looked at: a graph with the user's edits and feeds, and the stories worked out from them."""
