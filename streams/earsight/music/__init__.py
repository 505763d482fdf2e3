"""From listens to mainstreamness scores and recommendations."""
