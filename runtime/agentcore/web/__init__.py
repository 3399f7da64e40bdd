"""The workflows that only the web app needs. `extension` registers them where `web.enabled`."""

# A persona may list these in a file that stages without the web app share.
NAMES = ("me", "ask", "conversations", "conversation", "sellers", "seller", "correct")
