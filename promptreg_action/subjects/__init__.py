"""What is tested: a prompt, the user's own provider code, or an application."""
