from soundmind.cli import main

main()
