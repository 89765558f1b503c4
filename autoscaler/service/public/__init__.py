"""The routes that GitHub, ARC and jobs call: the webhook, the gateway and artifacts."""
