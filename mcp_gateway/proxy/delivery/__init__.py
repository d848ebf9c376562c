"""The outermost layer: it gives an agent each file in a form that reaches its model.

    a result:  plain? -> mending -> lifting -> presenter -> the agent
                                                   |
                                                 shelf -> reading (the added tool)
                                                       -> sending ([FILE:id] in an argument)

Most results are *plain* and go on as they are. In the others, blocks are mended, files that lie in
text are *lifted* out, and each file is converted, put on the client's *shelf* and presented.

It sees only cleaned messages. It has the guard's rules applied to each file that it lifts, and
masks the text that it extracts. Only `layer.py` is loaded for an agent that gets files as they are,
and `file_work.py` only for a call that is not plain.
"""
