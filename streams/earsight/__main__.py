from earsight.cli.main import main

main()
