"""gcompute beside its peers, through the real socket, with every answer checked."""
