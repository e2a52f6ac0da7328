"""The nouns that every layer shares: instance, rules, team, result, options and the clock."""
