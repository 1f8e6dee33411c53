"""Adding the user's mail to a runtime's own history, where an edit of a request does not last."""
