from cropscout.cli import main

main()
