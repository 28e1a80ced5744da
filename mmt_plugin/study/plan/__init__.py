"""From a study file to its cells, and the steps that lead to their results. Nothing here runs a step."""
