from greenup.cli.main import main

main()
