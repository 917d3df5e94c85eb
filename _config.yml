title: Five Models of the City
description: Flows, site similarity, taxi demand, missing ratings and compactness, in Python
author: The citybook authors
copyright: "2027"
only_build_toc_files: true

execute:
  execute_notebooks: "off"  # Papermill has already run them

parse:
  myst_enable_extensions: [dollarmath]

html:
  use_multitoc_numbering: true

sphinx:
  config:
    # Only what the staged pages use: the defaults slow the build, and Thebe's script throws.
    extensions: [jupyter_book, myst_nb, sphinx_comments, sphinx_external_toc, sphinx_copybutton, sphinx_multitoc_numbering]
    html_context: {default_mode: auto}
    smartquotes: false  # text from users' files stays as typed
    numfig_format: {figure: "Figure %s", table: "Table %s"}
    mathjax_path: mathjax/tex-chtml-full.js
    html_copy_source: false
    html_scaled_image_link: false
    html_theme_options:
      use_download_button: false
      use_fullscreen_button: false
      home_page_in_toc: true
      search_bar_text: Search the book
      navbar_persistent: []
