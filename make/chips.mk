.PHONY: chips

# Refreshes the table of PCI ids from today's pci.ids, or from PCI_IDS=FILE.
chips: $(VENV)/.run
	$(BIN)/python scripts/chip_table.py $(PCI_IDS)
