"""The real servers that tests run against, each on 127.0.0.1 and on a free port."""
