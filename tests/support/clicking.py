"""Works the real window with the mouse and the keyboard."""

import time

import pytest

pytest.importorskip("PySide6.QtTest", reason="Qt lacks a system library", exc_type=ImportError)

from PySide6.QtCore import QPoint, Qt
from PySide6.QtTest import QTest
from PySide6.QtWidgets import QApplication, QTabWidget, QWidget

LEFT = Qt.MouseButton.LeftButton


class Hands:
    def __init__(self, window):
        self.window = window
        window.show()
        window.activateWindow()
        self.wait()

    def __getitem__(self, name):
        found = self.window.findChildren(QWidget, name)
        assert found, name
        return found[-1]

    def wait(self):
        """Until the window is idle and drawn. Returns the longest time for which it did not answer meanwhile."""
        longest, quiet, deadline = 0, 0, time.monotonic() + 120
        while quiet < 5:
            start, was_busy = time.monotonic(), self.window.is_busy
            QApplication.processEvents()
            time.sleep(0.01)
            longest = max(longest, time.monotonic() - start) if was_busy else longest
            quiet = 0 if self.window.is_busy else quiet + 1
            assert start < deadline
        return longest

    def text(self, name):
        return self[name].text() if self[name].isVisible() else ""

    def press(self, name, wait=True):
        assert self[name].isEnabled() and self[name].isVisible(), name
        QTest.mouseClick(self[name], LEFT)
        if wait:
            self.wait()

    def turn_to(self, title):
        for tabs in self.window.findChildren(QTabWidget):
            for index in (index for index in range(tabs.count()) if tabs.tabText(index) == title):
                QTest.mouseClick(tabs.tabBar(), LEFT, pos=tabs.tabBar().tabRect(index).center())
        self.wait()

    def rows(self, table):
        table = self[table]
        items = [[table.item(row, column) for column in range(table.columnCount())] for row in range(table.rowCount())]
        return [[item.text() if item else "" for item in row] for row in items]

    def _box(self, table, row, column):
        table.scrollToItem(item := table.item(row, column))
        return table.visualItemRect(item)

    def type_into(self, table, row, column, text, enter=True):
        table = self[table]
        centre = self._box(table, row, column).center()
        QTest.mouseClick(table.viewport(), LEFT, pos=centre)
        QTest.mouseDClick(table.viewport(), LEFT, pos=centre)
        editor = table.indexWidget(table.model().index(row, column))
        QTest.keyClick(editor, Qt.Key.Key_Backspace)
        QTest.keyClicks(editor, text)
        if enter:
            QTest.keyClick(editor, Qt.Key.Key_Return)
            self.wait()

    def tick(self, table, row):
        box = self._box(self[table], row, 0)
        QTest.mouseClick(self[table].viewport(), LEFT, pos=QPoint(box.left() + 9, box.center().y()))
        self.wait()

    def choose(self, name, text):
        chooser = self[name]
        QTest.mouseClick(chooser, LEFT)
        chooser.view().setCurrentIndex(chooser.model().index(chooser.findText(text, Qt.MatchFlag.MatchStartsWith), 0))
        QTest.keyClick(chooser.view(), Qt.Key.Key_Return)
        self.wait()

    def keys(self, name, key, times=1):
        for _ in range(times):
            QTest.keyClick(self[name], key)
        self.wait()
