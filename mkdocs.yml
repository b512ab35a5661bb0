# `mkdocs serve` shows the manual, and `mkdocs build` fails on any broken link.
# The navigation follows the folders of docs/.
site_name: soundmind
strict: true
use_directory_urls: false
hooks: [docs/generate.py]
exclude_docs: |
  *.py
  __pycache__/
theme:
  name: readthedocs
  # It would be fetched from another host.
  highlightjs: false
markdown_extensions: [def_list]
validation:
  links:
    absolute_links: warn
    anchors: warn
    unrecognized_links: warn
