"""How a person proves who they are: single sign-on, a second factor and recovery."""
