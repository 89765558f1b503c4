"""The content of the admin API's replies: status, explanations and their messages."""
