"""Signs people in, with the gateway as an OAuth resource server. Only [auth] imports this."""
