from haltpoint.cli.main import main

main()
