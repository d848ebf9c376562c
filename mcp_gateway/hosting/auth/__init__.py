"""Company sign-in: the gateway as an OAuth resource server. Only [auth] imports this."""
