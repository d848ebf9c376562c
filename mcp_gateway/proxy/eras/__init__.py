"""Lets an agent of one protocol era use a server of the other, when nothing else will do."""
