"""Decides what becomes of a mask that an agent sends back.

A value goes back only where it came from. Anywhere else takes the user's yes.

    sites         how a mask stands in a text: its name, its line and its quotes
    places        when two calls are about the same file or record
    actions       what a call does there

    scopes        what a call says of where its result comes from
    readings      from a result to the *sightings* of its masks
    memory        one client's sightings
    recording     entering a result into that memory

    screening     the quick test for a call that may hold a mask, also in base64
    arguments     from a call to its strings, each with its role
    uses          from those strings to the *uses* of masks
    returns       whether a use goes back to its file, its record or its issuer
    quoting       which spelling of the value is right for it
    overwrites    whether text with no mask, such as REDACTED, would destroy a value
    decision      the table: restore, pass, or make an *obstacle*
    wording       the refusals, and the question to the user
"""
