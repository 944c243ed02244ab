from kge.cli import main

main()
