"""A web dashboard for curating what a chatbot has been taught."""

__version__ = "1.2.0"
