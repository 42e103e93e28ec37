"""The Hugging Face Hub: fetching, pushing and model cards."""
