"""The checker of both labs.

A student's code runs in a `worker` process, which only returns values. The lab's checks run in the
calling process and verify those values. pytest, notebooks and the grader all use this path.
"""
