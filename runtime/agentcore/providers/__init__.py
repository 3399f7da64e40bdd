"""The runtime's agents. Providers themselves live in `morpheus_llm`, which the Lambdas share."""
