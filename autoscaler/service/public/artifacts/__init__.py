"""The artifact index, as jobs call it. Any replica answers, and no byte passes through."""
