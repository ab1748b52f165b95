"""Pure rules for maintainers: what a release loses, and whether it is fit to ship."""
