"""The outermost layer: it gives an agent each file in a form that reaches its model.

It sees only cleaned messages, and masks the text that it extracts from them.
"""
